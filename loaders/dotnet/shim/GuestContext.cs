// A program's own load context. The order is that of `dotnet`, and then berth's: what deps.json or
// the program's folder has, the frameworks, the chain of loaders.
using System;
using System.IO;
using System.Reflection;
using System.Runtime.Loader;

namespace Berth;

sealed class GuestContext : AssemblyLoadContext
{
    readonly Container container;
    readonly AssemblyDependencyResolver assets;

    public GuestContext(string path, bool collectible, Container container,
        AssemblyDependencyResolver assets) : base(Path.GetFileName(path), collectible)
    {
        this.container = container;
        this.assets = assets;
        Resolving += container.FindAssembly;
    }

    // Assets go through berth too, by their paths: it traces and watches them, and makes native
    // libraries private.
    protected override Assembly? Load(AssemblyName name) =>
        assets.ResolveAssemblyToPath(name) is string path
            ? container.LoadAssembly(this, name, path)
            : LoadOwnBinder(name);

    // The binder of `dynamic` weaves every type that it meets into tables that cannot be cleared,
    // so it must go with the program. A copy is safe: the frameworks' APIs use none of its types.
    Assembly? LoadOwnBinder(AssemblyName name) => IsCollectible && name.Name == "Microsoft.CSharp"
        ? LoadFromAssemblyPath(Default.LoadFromAssemblyName(name).Location)
        : null;

    protected override nint LoadUnmanagedDll(string name) =>
        container.FindLibrary(assets.ResolveUnmanagedDllToPath(name) ?? name);

    public bool Owns(Delegate handler) =>
        Owns(handler.Method.Module.Assembly) || Owns(handler.Target?.GetType().Assembly);

    // List<Item> and Item[] are the program's if Item is.
    public bool Owns(Type type) => type.HasElementType
        ? Owns(type.GetElementType()!)
        : Owns(type.Assembly) || Array.Exists(type.GenericTypeArguments, Owns);

    bool Owns(Assembly? assembly) => assembly != null && GetLoadContext(assembly) == this;
}
