"""One module for each forge, behind `base.Repository`. `registry` lists them."""
