"""Write surveys in the forms that other tools read."""
