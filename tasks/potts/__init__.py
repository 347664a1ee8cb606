"""What people ask of a Potts network: phases, recall and storage capacity."""
