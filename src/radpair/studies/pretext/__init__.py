"""Which pretraining tasks help an image-and-report classifier?"""
