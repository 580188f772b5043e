"""The radio map: what is gathered from a survey, its file, and the answers that it gives."""
