"""Why a version predicts what it does, in the user's own columns and values."""
