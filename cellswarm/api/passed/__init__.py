"""What is done with a function that was passed in: it is fingerprinted, sent, or compiled into the loop."""
