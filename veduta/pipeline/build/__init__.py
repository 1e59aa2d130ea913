"""Make a store and keep it up: index, update, fit the model, hash, verify and compact."""
