/** Turns an annotated method's calls into lock requests. Not for use by applications. */
package dev.sidelock.spring.internal.method;
