// Package command defines what tarn's commands and the routes of HTTP have in common: the flags of write and changes, which
// are parameters there, and the JSON that both answer with.
package command
