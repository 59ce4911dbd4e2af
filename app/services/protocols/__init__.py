"""How each protocol spells a prediction request and its reply. All that lies between is shared."""
