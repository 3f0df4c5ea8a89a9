/** Everything that needs the servlet API. Not for use by applications. */
package dev.sidelock.spring.internal.web;
