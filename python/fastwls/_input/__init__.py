"""The one door for input: from data as people hold it to a Problem that the extension reads."""
