name: glad-forest-height
description: The University of Maryland's forest height for 2019, whose 101 to 103 are codes
sensor: canopy
file: '^Forest_height_2019_[a-z]+\.'
valid_up_to: 100
