"""Commands for whoever runs the platform: serving it, deploying it and managing its users."""
