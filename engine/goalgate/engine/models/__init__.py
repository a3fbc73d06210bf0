"""Talking to models: neutral messages in, one provider's wire format out."""
