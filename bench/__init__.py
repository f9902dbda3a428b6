"""pixhound beside its peers. See `python -m bench --help`."""
