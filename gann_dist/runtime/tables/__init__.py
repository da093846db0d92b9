"""Table files in and out: FITS, CSV, ECSV, Parquet, VOTable and machine-readable tables."""
