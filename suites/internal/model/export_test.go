package model

// WorldOf is for the test that imports the catalogue, which imports this package.
var WorldOf = worldOf
