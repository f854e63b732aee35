"""The data folder, and the records of corpora, jobs and models."""
