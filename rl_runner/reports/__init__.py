"""Tables, figures and a page that compare finished runs."""
