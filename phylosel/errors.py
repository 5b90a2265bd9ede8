"""The errors that a user can cause and mend. Anything else that is raised is a bug."""


class PhyloselError(Exception):
    """Base class; the message is complete and fit to show as it is."""


class InputError(PhyloselError):
    """A file or its data cannot be used. The message names the file, the place and the cause."""


class OptionError(PhyloselError, ValueError):
    """An option's value is unknown, or options contradict each other."""
