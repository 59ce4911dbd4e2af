"""Models in production: moving their traffic, watching it, and renewing them."""
