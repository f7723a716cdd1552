"""The recipe that builds features, for stations and for pixels alike."""
