// Package grid is the form that CSV and JSON records share: cells of text, by column. Formats fill a grid, and
// conversion and inference each read it with one tight loop for a column.
package grid
