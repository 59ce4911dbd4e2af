"""All that a prediction needs: signature, features, scorers and the bundle that holds them."""
