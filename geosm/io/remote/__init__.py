"""What remote services share: the query, the pixel cache and the choice of product."""
