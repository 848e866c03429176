"""The functions that fixes add to a model. The tool reads them as text and never imports them."""
