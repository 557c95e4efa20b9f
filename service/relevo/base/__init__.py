"""What every floor needs: the database, keys, errors and JSON."""
