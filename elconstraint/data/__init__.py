"""Tables in, encoded arrays out."""
