"""`auto` on many workers: its stages run side by side on one archive, and each result is used as it arrives."""
