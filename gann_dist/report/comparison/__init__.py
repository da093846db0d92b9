"""The report of how well scores from estimated abundances recover a survey's accreted candidates."""
