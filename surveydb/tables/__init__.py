"""Tables as people make them: the header, the cells, and the places that the cells name."""
