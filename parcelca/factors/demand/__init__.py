"""How much has to change: what is asked, and the limits that the engine keeps."""
