"""Look-ups as the commands and Python programs share them. `wireveil.lispp` exports `Mapper`."""
