"""What every layer needs: errors, settings, seeds, devices, files and progress."""
