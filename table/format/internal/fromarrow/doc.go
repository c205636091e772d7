// Package fromarrow reads Arrow IPC streams and files into checked batches of tarn's column types.
//
// arrow-go does the decoding. It allocates whatever a message claims, and takes a stream that stops between
// two messages for a whole one, so this package frames the messages and checks their claims first.
package fromarrow
