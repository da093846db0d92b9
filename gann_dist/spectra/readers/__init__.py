"""XP spectra from files, whatever their container. Each reader yields `Batch`es, and `clean` checks them."""
