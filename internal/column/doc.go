// Package column holds values by column, in Arrow's memory layout, and the kernels that move and compare
// them. Kernels are written once for each width of value, not for each type.
//
// The content of a NULL's slot is unspecified in a vector, and zero or empty in an Arrow array that is made from one.
// tarn runs only on little-endian machines.
package column
