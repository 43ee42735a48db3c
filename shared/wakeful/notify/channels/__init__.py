"""One module for each kind of channel. `store.channels.CHANNELS` lists them."""
