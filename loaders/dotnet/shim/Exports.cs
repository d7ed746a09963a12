// The methods of a library that native code can call.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Berth;

sealed class Exports
{
    const BindingFlags Declared = BindingFlags.Static | BindingFlags.Instance | BindingFlags.Public
        | BindingFlags.NonPublic | BindingFlags.DeclaredOnly;

    readonly Assembly assembly;
    readonly Dictionary<string, List<MethodInfo>> methodsByName = new();

    // A type's namespace may be left out.
    public Exports(Assembly assembly)
    {
        this.assembly = assembly;
        foreach (Type type in assembly.GetTypes())
            foreach (MethodInfo method in type.GetMethods(Declared))
                if (method.IsStatic && method.IsDefined(typeof(UnmanagedCallersOnlyAttribute)))
                {
                    Add(method.GetCustomAttribute<UnmanagedCallersOnlyAttribute>()!.EntryPoint, method);
                    Add(FullName(method), method);
                    Add(ShortName(method), method);
                }
    }

    static string FullName(MethodInfo method) =>
        $"{method.DeclaringType!.FullName!.Replace('+', '.')}.{method.Name}";

    static string ShortName(MethodInfo method) => method.DeclaringType!.Namespace is string space
        ? FullName(method)[(space.Length + 1)..]
        : FullName(method);

    void Add(string? name, MethodInfo method)
    {
        if (name == null)
            return;
        if (!methodsByName.TryGetValue(name, out List<MethodInfo>? methods))
            methodsByName[name] = methods = new();
        if (!methods.Contains(method))
            methods.Add(method);
    }

    // 0 if there is none. What would throw in the first call does so here, where it can be caught.
    public nint Find(string name)
    {
        if (!methodsByName.TryGetValue(name, out List<MethodInfo>? methods))
            return HasOrdinaryMethod(name)
                ? throw new InvalidOperationException("it is not marked UnmanagedCallersOnly")
                : 0;
        List<MethodInfo> exact = methods.FindAll(method => FullName(method) == name);
        if ((exact.Count == 0 ? methods : exact) is not [MethodInfo only])
            throw new AmbiguousMatchException(
                $"it could mean {string.Join(" or ", methods.ConvertAll(FullName))}; "
                + "give each an EntryPoint of its own");
        RuntimeHelpers.RunClassConstructor(only.DeclaringType!.TypeHandle);
        RuntimeHelpers.PrepareMethod(only.MethodHandle);
        return only.MethodHandle.GetFunctionPointer();
    }

    bool HasOrdinaryMethod(string name) => name.Contains('.') && Array.Exists(assembly.GetTypes(),
        type => Array.Exists(type.GetMethods(Declared),
            method => FullName(method) == name || ShortName(method) == name));
}
