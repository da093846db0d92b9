"""What real snapshots lack, found from their particles: the centre, R200, the potential and satellites."""
