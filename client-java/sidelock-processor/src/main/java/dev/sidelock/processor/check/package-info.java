/** The checks that run both in the compiler and at start-up. Not for use by applications. */
package dev.sidelock.processor.check;
