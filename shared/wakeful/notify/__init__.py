"""Notifications: each user's inbox, and the channels that they are sent on to."""
