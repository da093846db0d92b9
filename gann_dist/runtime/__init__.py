"""Clusters, jobs, stores and tables. No astronomy."""
