"""The algorithm of Audemard, Lagniez, Marquis and Szczepanski (IJCAI 2024), on PySAT."""
