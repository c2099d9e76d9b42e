"""From a user's layers to a first study file. All in here is a guess, for the user to correct."""
