"""What a data set holds, before any training."""
