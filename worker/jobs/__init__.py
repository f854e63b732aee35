"""A module for each kind of job: parameters in, result out."""
