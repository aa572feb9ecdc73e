"""The intermediate representation: a model as Boolean conditions on raw columns, with a domain theory."""
