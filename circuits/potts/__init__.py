"""The Potts network as circuits."""
