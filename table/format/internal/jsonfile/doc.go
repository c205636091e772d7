// Package jsonfile reads files of JSON objects: one to a line, spread over lines, or in an array.
package jsonfile
