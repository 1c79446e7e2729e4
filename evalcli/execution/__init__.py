"""Where the work runs. The rest of evalcli sees only `Parts`."""
