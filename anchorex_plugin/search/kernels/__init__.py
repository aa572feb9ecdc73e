"""The compiled steps of the anchor search. Each file holds one part's state, sizes and loops."""
