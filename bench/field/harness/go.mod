// The harness requires nothing. A program that depends on an old release of a library can
// therefore import it without inheriting the newer releases that other programs require.
module example.com/field/harness

go 1.26
