package dev.sidelock.processor.check;

import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;

/** A declared type, as the compiler or reflection sees it. */
public interface TypeView {
  /** The binary name of the erased type. */
  String name();

  /** Whether the type, or any supertype, has this name. */
  boolean isA(Class<?> type);

  /** Whether values are always of some subtype, which may have further properties. */
  boolean isAbstract();

  /** The type of an array's or an iterable's elements. */
  Optional<TypeView> element();

  /** The public fields, and the public methods that take no argument. */
  List<Member> members();

  /** Something that SpEL can read. Its type is empty where nothing is known of it. */
  record Member(String name, boolean isField, Supplier<Optional<TypeView>> type) {}
}
