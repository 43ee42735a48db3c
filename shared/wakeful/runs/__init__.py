"""Starting, configuring, settling and listing a run: of a chat, a wake, a routine or a program."""
