"""Which algorithm wins on which card, and with what block sizes."""
