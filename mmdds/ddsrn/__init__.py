"""DDSRN (Dani, Galteri and Bertini): the network that predicts DDS, and its feature loss. No mm* package is used."""
